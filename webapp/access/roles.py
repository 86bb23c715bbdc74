from enum import StrEnum


class Role(StrEnum):
    """Each role may do all that the ones before it may."""

    VIEWER = "viewer"
    AGENT = "agent"
    SHOP = "shop"  # keys only
    ADMIN = "admin"

    def may(self, needed: "Role") -> bool:
        return _RANK[self] >= _RANK[needed]


_RANK = {role: rank for rank, role in enumerate(Role)}
PEOPLES_ROLES = (Role.VIEWER, Role.AGENT, Role.ADMIN)
