# What one planner holds. Published on `scene/applied` after each update, and repeated as a lease.

string planner
string digest               # Of the resolved cell files.
uint64 epoch
uint64 version              # Of the last snapshot that the planner took.
uint64 collision_revision
bool trusted                # The planner holds that snapshot, the snapshot is trusted, and the provider is alive.
string problem              # Why not; empty when trusted.
