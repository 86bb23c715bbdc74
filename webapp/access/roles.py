from enum import StrEnum


class Role(StrEnum):
    VIEWER = "viewer"
    AGENT = "agent"
    LEAD = "lead"
    SHOP = "shop"  # keys only
    ADMIN = "admin"

    def may(self, needed: "Role") -> bool:
        return needed == self or needed in _INCLUDES[self]


# Neither of a lead and the shop includes the other. A leaked shop key must not pay money out, and
# nobody asks the shop about what it says itself, so a lead must not speak for it.
_INCLUDES: dict[Role, set[Role]] = {
    Role.VIEWER: set(),
    Role.AGENT: {Role.VIEWER},
    Role.LEAD: {Role.VIEWER, Role.AGENT},
    Role.SHOP: {Role.VIEWER, Role.AGENT},
    Role.ADMIN: set(Role),
}
PEOPLES_ROLES = (Role.VIEWER, Role.AGENT, Role.LEAD, Role.ADMIN)

# The least role for each action, in the API and the console alike.
_ACTIONS = {
    Role.AGENT: "close extend requery reopen bulk confirm confirm_unpaid hold release note assign resend",
    Role.LEAD: "refund accept keep move settle returned refund_arrived never_came mark_paid force_close "
    "force_confirm acknowledge clarify same_payment another_payment attach dismiss upload",
    Role.SHOP: "create amend add_attempt pay cancel set_stock",
    Role.ADMIN: "pause set_rules erase edit_webhooks",
}
ROLE_FOR = {action: role for role, actions in _ACTIONS.items() for action in actions.split()}
