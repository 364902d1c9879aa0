"""What people do. The API, the console, the admin and the tools all call these functions."""
