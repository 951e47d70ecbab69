string link_name
float64 scale
