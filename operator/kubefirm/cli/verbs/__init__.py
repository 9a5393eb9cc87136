"""One module for each verb. ../__init__.py lists them, and says how to add one."""
