# Renews the trust in one snapshot. Time the lease on a steady clock of your own, from when this arrives.

uint64 epoch
uint64 version    # The provider's latest. A reader that holds an older one is behind.
string digest     # Of the resolved cell files.
float64 lease_s   # With no further heartbeat for this long, nothing is trusted.
