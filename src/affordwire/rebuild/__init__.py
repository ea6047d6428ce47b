"""The recipe of nano-libero, from nothing to the file that the package ships."""
