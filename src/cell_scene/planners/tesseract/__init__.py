"""The Tesseract back end. Importing any module here but ``loading`` loads Tesseract, or says why it cannot."""
