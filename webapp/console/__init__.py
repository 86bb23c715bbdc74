"""The way in for people: pages, dialogs and buttons."""
