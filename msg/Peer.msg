# Each node repeats this on `scene/peers`, so that nodes that loaded different cell files refuse to work together.

string role     # scene_registry, scene_provider or actuation_bridge. A cell has one of each.
string node     # Its full name.
string token    # Tells this run of the node from any other.
string digest   # Of the resolved cell files; empty while it is not active.
float64 age_s   # Since it started. Of two nodes in conflict, the younger one exits.
