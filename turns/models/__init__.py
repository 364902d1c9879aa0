from turns.models.accounts import Account
from turns.models.approvals import Approval
from turns.models.bots import Bot
from turns.models.channels import Chain, Channel, Membership
from turns.models.chat_apps import (
    Chat,
    ChatLink,
    ChatPlace,
    ChatPost,
    ChatUpdate,
    Pairing,
    PairingCode,
)
from turns.models.connectors import Connector, ConnectorSession, LocalListing, SignInRecord
from turns.models.context import Context, Entry
from turns.models.dropped import DroppedText
from turns.models.events import Activity, Event
from turns.models.files import Artifact, Attachment
from turns.models.members import Member, ReadMark, Role
from turns.models.memory import Memory
from turns.models.notifications import Notification, Receiver
from turns.models.providers import ModelLimit, ModelProvider, ModelSettings
from turns.models.routines import HookPost, Routine, Run
from turns.models.secrets import Placeholder, Secret
from turns.models.skills import Skill, SkillFile, SkillProposal
from turns.models.thread import Arrival, Row
from turns.models.turns import Call, Cause, StopReason, Turn
from turns.models.usage import CapWarning, Price, ServerCap, Usage
from turns.models.web import FoundAddress

__all__ = [
    "Account",
    "Activity",
    "Approval",
    "Arrival",
    "Artifact",
    "Attachment",
    "Bot",
    "Call",
    "CapWarning",
    "Cause",
    "Chain",
    "Channel",
    "Chat",
    "ChatLink",
    "ChatPlace",
    "ChatPost",
    "ChatUpdate",
    "Connector",
    "ConnectorSession",
    "Context",
    "DroppedText",
    "Entry",
    "Event",
    "FoundAddress",
    "HookPost",
    "LocalListing",
    "Member",
    "Membership",
    "Memory",
    "ModelLimit",
    "ModelProvider",
    "ModelSettings",
    "Notification",
    "Pairing",
    "PairingCode",
    "Placeholder",
    "Price",
    "ReadMark",
    "Receiver",
    "Role",
    "Routine",
    "Row",
    "Run",
    "Secret",
    "ServerCap",
    "SignInRecord",
    "Skill",
    "SkillFile",
    "SkillProposal",
    "StopReason",
    "Turn",
    "Usage",
]
