# Where each movable joint can be, in metres or radians. Low equals high once a position is proven.

std_msgs/Header header
uint64 epoch
uint64 version   # Of the snapshot that these come from.
string[] names
float64[] low
float64[] high
