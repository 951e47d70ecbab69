"""What planners ask of us, and their worlds kept true."""
