# All that is known about a cell at one moment. It stands alone: no earlier message is needed to read it.
# Latched on `scene/snapshot`. Its trust holds only while `scene/heartbeat` keeps naming it.
# Units are metres and radians. A pose is seven numbers: x, y, z, then the quaternion's x, y, z, w.

# Values of `presence`.
uint8 KNOWN=0
uint8 STALE=1       # Its last good pose.
uint8 UNSEEN=2      # No pose at all.
uint8 IN_REGION=3   # Somewhere in its declared region, which it fills.
uint8 ABSENT=4      # Not in the cell.

std_msgs/Header header         # When it was made, on the provider's clock; the frame is the world's.
uint64 epoch                   # Changes when the provider restarts or time jumps back. Versions compare only within one.
uint64 version                 # Rises when anything here changes materially, trust included.
uint64[] collision_revisions   # One for each environment. Rises when a planner's world changes or a stroke starts.
bool trusted                   # True if the world described here contains the real cell.
string digest                  # Of the resolved cell files.

# One entry for each of entity_ids.
string[] entity_ids
float64[] poses                # Seven each, in the world. Links stand at joint_positions.
float64[] confidence
uint8[] presence
float64[] padding_m            # How far an object can be from its pose unreported.

# One entry for each of joint_names.
string[] joint_names
float64[] joint_ranges         # Two each: low and high. A planner must avoid the volume swept over the range.
float64[] joint_positions      # A value within the range, for drawing.
float64[] joint_stray          # How far a measured joint can be outside its range unreported.
string[] stale_robots          # Robots without fresh joint states.

# One entry for each of attached_ids.
string[] attached_ids
string[] attached_links
float64[] attached_poses       # Seven each, in the link's frame.

# Pairs of a link and an object that it holds, or is closing on. They may touch.
string[] engaged               # Two IDs each.

# One entry for each of module_names.
string[] module_names
uint8[] module_states          # As in PackMLStatus; 0 if unknown.
string[] module_running        # The capability under way, or empty.
string[] module_basis          # Why its joints have the range that they have.

Reason[] reasons               # Why it is untrusted; empty when trusted.
Reason[] notices               # What is covered, but worth knowing.
string[] changed               # The entities whose pose, volume or presence differs from the version before.

# A message of release 0.1.0 ends here, and is still read.
float64[] error_m              # One for each entity: the part of padding_m that remains while it stands still.
string[] moving                # Objects that are not known to stand still.
float64[] seen_joint_stray     # One for each joint: joint_stray without the allowance for a start from rest.
string[] supports              # Two IDs each: an object, and the body that it rests on.

# Objects that are not attached, and move with a link since they rest on it. One entry for each of riding_ids.
string[] riding_ids
string[] riding_links
float64[] riding_poses         # Seven each, in the link's frame.
