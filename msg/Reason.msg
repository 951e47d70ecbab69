# Why a snapshot is untrusted, why a request failed, or something worth knowing.

string code      # Stable, such as SCENE_STALE.
string subject   # The ID, name or source that it is about.
string message   # The cause and the remedy, for people.
