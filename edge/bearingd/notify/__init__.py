"""Tells people of new trouble, through Apprise. Needs the extra `notify`."""
