"""Messages to observations: what each source says, how old it is, and whether it can be believed."""
