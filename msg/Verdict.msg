# The answer of a check. An untrusted scene never answers clear.

string verdict              # clear, blocked or unknown.
string reason               # In words; empty when clear.
string[] contact_a          # When blocked: the pairs that meet, as canonical IDs.
string[] contact_b
uint64 epoch                # The snapshot that was judged.
uint64 version
uint64 collision_revision
string watch_id             # On `scene/watched`: the trajectory that this is about.
string[] reason_codes       # Why it could not be clear even without a contact, such as SCENE_SPEED_LIMIT.
float64[] contact_waypoint  # For each pair, where it first meets, as in Clearance.
float64[] contact_time_s    # And when; NaN for a stroke, or a path without times.
Clearance clearance
