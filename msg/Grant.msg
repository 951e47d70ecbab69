# A gate may run one motion.

string robot
int64 session       # Of the claim that this answers.
int64 serial
float64 answers_s   # That claim's sent_s. The grant's lease counts from then.
