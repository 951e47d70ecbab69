# A gate tells the bridge where its robot stands, and what space it asks for or holds. Messages may be lost or late.

string robot
int64 session       # Differs each time that a gate starts.
int64 sequence      # Rises with each claim of a session.
float64 sent_s      # On the gate's steady clock.
int64 arbiter       # The session of the last decision that the gate has heard.
float64 answers_s   # And that decision's sent_s.
string state
int64 serial        # Differs for each motion of a session.
float64[] position  # The robot's joints now.
float64[] path      # The motion: rows of as many joints.
float64 progress
float64 remaining_s
string note         # The gate's last decision, in words.
