"""Reads bags without ROS, including those that a crash cut off. No file is ever modified.

rosbags refuses a file without its closing index, so the containers are walked here; it decodes what is inside.
"""
