# One input, command or tick that the provider accepted.

uint8 INPUT=0
uint8 COMMAND=1
uint8 TICK=2

uint8 kind
int64 time_ns   # On the provider's receiving clock.
string name     # The topic of an input, or the name of a command.
uint8[] data    # An input as it was serialised, or a command's arguments as JSON.
