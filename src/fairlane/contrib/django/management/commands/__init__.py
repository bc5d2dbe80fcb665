"""`manage.py fairlane`."""
