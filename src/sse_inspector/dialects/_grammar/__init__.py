"""What the grammars share. Only lint imports this, or any dialect's grammar."""
