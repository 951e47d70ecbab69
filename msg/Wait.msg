# A motion that is held back by another.

string who
string for_whom
string why
