"""`twotier import`"""
