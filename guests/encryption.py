"""Released migrations name the encrypted field by this path, and they cannot be edited."""

from policy.plumbing.encryption import EncryptedTextField

__all__ = ["EncryptedTextField"]
