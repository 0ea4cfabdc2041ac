"""`perpetuum worker`: one machine of a fleet."""
