# Where a motion comes nearest to something that it must keep apart from.

bool measured               # False unless it was asked for and there was a snapshot to measure in.
float64 distance_m          # Without padding; up to 0.1 mm too small, and never too large. Infinite if nothing is there.
string a                    # The pair, as canonical IDs.
string b
float64 waypoint            # 2.5 is midway between the third point and the fourth. Below 0: on the way to the first.
float64 time_s              # From the start; NaN for a path without times.
geometry_msgs/Point point   # In the world frame.
