from webapp.refusals import Refusal

LONGEST_NAME = 64


def clean_name(name: str) -> str:
    name = " ".join(name.split())
    if not (0 < len(name) <= LONGEST_NAME and name.isprintable()):
        raise Refusal("bad_name", f"name: use 1 to {LONGEST_NAME} printable characters.")
    return name
