# Why a request was refused. The code is empty on success.

string code             # Stable, such as SCENE_UNKNOWN_ENTITY.
string message          # The cause and the remedy, for people.
string[] near_matches   # Known names that resemble the one asked for.
