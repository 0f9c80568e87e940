"""Opens documents and photos, each in a confined process of its own.

`reader` is the daemon's side. Only the confined process imports `formats`, and with it the libraries.
"""
