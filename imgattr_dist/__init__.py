"""imgattr"""
