string id
std_msgs/ColorRGBA color
