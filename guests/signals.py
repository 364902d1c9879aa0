"""How guests tell the packages above them."""

from django.dispatch import Signal

# guest_id, host: the allow list, and nothing else, refused a host.
egress_blocked = Signal()

# guest_id: a receiver returns the `skills.Package` of each skill that the guest should have.
listing_skills = Signal()

# guest_id, host: a receiver returns the name as it may be stored, with any secret in it masked.
naming_host = Signal()

# guest_id, text: a receiver returns the text with any secret in it masked.
masking_text = Signal()

# guest_id, detail: it was restarted for its use of memory or disk.
limit_passed = Signal()

# change_set: a snapshot or an undo failed, and its `error` says why.
snapshot_failed = Signal()

# change_set: this undo has put the files back. Sent inside the transaction that closes it.
undone = Signal()

# guest_id, state
state_changed = Signal()

# guest_id, host, port: a receiver returns the `BoundSecret`s that may be sent there.
listing_secrets = Signal()
