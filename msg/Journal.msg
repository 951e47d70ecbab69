# What the provider accepted since its last message on `scene/journal`. Replaying a recording of that topic is exact.

uint64 run            # The epoch that this provider began with. Numbers compare only within one run.
uint64 first_number   # Of entries[0]. Entries are numbered from 0 without gaps, so a lost one shows.
string digest         # Of the resolved cell files.
JournalEntry[] entries
