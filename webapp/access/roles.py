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

# The least role for each action, in the API and the console alike.
_ACTIONS = {
    Role.AGENT: "close extend requery reopen confirm confirm_unpaid hold release note assign resend",
    Role.SHOP: "create amend add_attempt pay cancel set_stock",
    Role.ADMIN: "refund accept settle mark_paid force_close attach dismiss pause edit_webhooks",
}
ROLE_FOR = {action: role for role, actions in _ACTIONS.items() for action in actions.split()}
# The bulk pages offer these together, so they need the highest of their roles.
ROLE_FOR["bulk"] = max(
    (ROLE_FOR[each] for each in ("close", "extend", "requery", "reopen")), key=_RANK.__getitem__
)
