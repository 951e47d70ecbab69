# A gate may run one motion.

string robot
int64 session       # Of the claim that this answers.
int64 serial
float64 answers_s   # That claim's sent_s. The decision's lease_s counts from then.
