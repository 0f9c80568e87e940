"""Which links of a message Nextcloud fetches for a preview: any that has white space on both sides."""

import re


def previewed(text):
    return [word for word in text.split() if re.fullmatch(r"(?i)https?://[\w+.:/&@#%?=~|!,;()-]+", word)]
