"""From recorded demonstrations to contact labels and a prepared dataset."""
