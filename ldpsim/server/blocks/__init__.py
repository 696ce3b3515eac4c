"""Decoding stacks of blocks on a few attributes each: sampled, combined, or in public groups."""
