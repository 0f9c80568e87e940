"""What `init` and `doctor` ask of Nextcloud. The daemon needs none of it."""
