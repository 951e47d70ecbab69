# The registry's catalogue, latched on `scene/manifest`.

string cell_name
string cell_file     # On the registry's host.
string digest        # Of the resolved cell files. Nodes whose digests differ refuse to work together.
string world_frame
Entity[] entities
