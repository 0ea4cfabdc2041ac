"""What a claim that all is done has to show before it is verified."""
