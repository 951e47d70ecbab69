# Who may move now. The bridge sends it at each change, and at 10 Hz.

int64 session     # Differs each time that the bridge starts.
float64 sent_s    # On the bridge's steady clock.
int64 epoch       # The snapshot that was judged.
int64 version
string[] yes      # The permits and zones that are true.
string[] moving
Grant[] grants
Wait[] waits
float64 lease_s   # A gate that is silent for this long counts as dead, so no grant lasts longer.
