"""A model's stages run on a scan; result files; the report; SavedModel export."""
