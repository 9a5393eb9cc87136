"""Keeps companies at work while parts of the install are killed, and while their provider fails."""
