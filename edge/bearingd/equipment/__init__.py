"""A plant's equipment list in, each gateway's config out."""
