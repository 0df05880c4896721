"""`bearingd overview`: one page of every gateway's assets, from what the broker holds."""
