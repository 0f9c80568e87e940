"""Keeps each person's reminders and notes, and fires the reminders."""
