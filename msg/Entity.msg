# What the registry knows about one entity. Nothing here changes within one digest.

string entity_id                   # Canonical.
string kind                        # object, articulation, link or affordance.
string[] aliases
string parent                      # Empty if it has none.
string native_name                 # Its name within its parent.
string dynamics                    # unknown, static, kinematic or dynamic.
string collision_role              # none, static or dynamic.
string semantic_type
string[] affordance_capabilities
string affordance_revision
