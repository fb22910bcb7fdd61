"""Words for dates, in lower case and without accents."""

MONTHS = {
    name: number
    for number, names in enumerate(
        (
            "january jan enero janvier januar gennaio janeiro января январе",
            "february feb febrero fevrier februar febbraio fevereiro февраля феврале",
            "march mar marzo mars marz marco марта марте",
            "april apr abril avril aprile апреля апреле",
            "may mayo mai maggio maio мая мае",
            "june jun junio juin juni giugno junho июня июне",
            "july jul julio juillet juli luglio julho июля июле",
            "august aug agosto aout августа августе",
            "september sep sept septiembre septembre settembre setembro сентября сентябре",
            "october oct octubre octobre oktober ottobre outubro октября октябре",
            "november nov noviembre novembre novembro ноября ноябре",
            "december dec diciembre decembre dezember dicembre dezembro декабря декабре",
        ),
        start=1,
    )
    for name in names.split()
}

WEEKDAYS = ("monday", "tuesday", "wednesday", "thursday", "friday", "saturday", "sunday")

# The first of three months. Northern, since a time zone does not tell the hemisphere.
SEASONS = {"spring": 3, "summer": 6, "autumn": 9, "fall": 9, "winter": 12}

# The least and the most that each word can mean.
AMOUNTS = {"a": (1, 1), "an": (1, 1), "couple": (2, 3), "few": (2, 5), "several": (3, 7)} | {
    name: (number, number)
    for number, name in enumerate(
        ("one", "two", "three", "four", "five", "six", "seven", "eight", "nine", "ten"), start=1
    )
}

# A unit of the calendar, and how many of them from the present one.
RELATIVE = {
    phrase: period
    for period, phrases in {
        ("day", 1): "tomorrow,demain,domani,amanha,завтра,明天,明日,내일",
        ("day", 0): "today,tonight,this morning,this afternoon,this evening,hoy,aujourd hui,heute,"
        "oggi,hoje,сегодня,今天,今日,오늘",
        ("day", -1): "yesterday,last night,ayer,anoche,d hier,hier soir,hier matin,gestern,ieri,"
        "ontem,вчера,昨天,昨晚,昨日,어제",
        ("day", -2): "day before yesterday,anteayer,avant hier,vorgestern,anteontem,позавчера,前天,"
        "一昨日,그저께",
        ("week", -1): "semana pasada,semaine derniere,letzte woche,settimana scorsa,semana passada,"
        "прошлои неделе,上周,上週,先週,지난주",
        ("month", -1): "mes pasado,mois dernier,letzten monat,mese scorso,mes passado,"
        "прошлом месяце,上个月,上個月,先月,지난달",
        ("year", -1): "ano pasado,annee derniere,letztes jahr,anno scorso,ano passado,прошлом году,"
        "去年,昨年,작년",
    }.items()
    for phrase in phrases.split(",")
}
