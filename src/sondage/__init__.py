"""Which run next, and is it worth it?"""
