"""What each sensor would read if all were well, and what that leaves over."""
