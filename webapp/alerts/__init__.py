"""Telling people of trouble, by chat or e-mail."""
