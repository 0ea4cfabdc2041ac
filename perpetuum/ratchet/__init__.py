"""No file is overwritten until a ref holds it, and every iteration's commit passed the gate."""
