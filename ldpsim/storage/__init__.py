"""The file formats. They are versioned, checksummed and written atomically, with no pickle."""
