# One report about one module instance. Publish it reliably on `packml`, at every change of state.
# Repeat it at a steady rate as well, so that silence shows a dead source.

# The standard state codes. Any other code is an unknown state, and gives the module's joints their whole travel.
uint8 CLEARING=1
uint8 STOPPED=2
uint8 STARTING=3
uint8 IDLE=4
uint8 SUSPENDED=5
uint8 EXECUTE=6
uint8 STOPPING=7
uint8 ABORTING=8
uint8 ABORTED=9
uint8 HOLDING=10
uint8 HELD=11
uint8 UNHOLDING=12
uint8 SUSPENDING=13
uint8 UNSUSPENDING=14
uint8 RESETTING=15
uint8 COMPLETING=16
uint8 COMPLETE=17

std_msgs/Header header
string instance           # The module instance, as the cell file names it.
uint8 state
string capability         # What runs or has just completed; empty if the source does not say.

# The rest is optional: zero or empty means not reported.
int32 mode                # 1 is production. In any other mode the joints have their whole travel.
uint32 cycle              # Rises by one with each run, so that a missed run shows.
string[] signal_names     # Signals for conditions and end switches. Those left out keep their last value.
float64[] signal_values   # One for each name; false is 0 and true is 1.
string[] text_signal_names
string[] text_signal_values
float64 watchdog_s        # The publisher promises its next report within this time.
bool source_lost          # A gateway says that it lost its controller, or missed some of its reports.
string why_unknown        # With state 0: what the controller said that the gateway could not translate.
