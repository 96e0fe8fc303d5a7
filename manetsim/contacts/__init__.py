"""Contacts: the table of them, their exact detection, and the link events they give."""
